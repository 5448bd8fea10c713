import base64
import json

from celery import Celery, chain

from workyard.orchestrator.broker.messages import Wakeup, delivery_options, first_message
from workyard.schemas.settings import load_settings
from workyard.store.keys import Keys
from workyard.workers.celery_app.app import broker_settings


def meaning(message):
    message = json.loads(message)
    args, kwargs, embed = json.loads(base64.b64decode(message["body"]))
    links = [(link["task"], link["args"], link["kwargs"], link["immutable"]) for link in embed.pop("chain")]
    headers = [message["headers"][name] for name in ("lang", "task", "argsrepr", "workyard_ready_at")]
    properties = [message["properties"][name] for name in ("delivery_info", "priority", "body_encoding")]
    return args, kwargs, embed, links, headers, properties, message["content-type"], message["content-encoding"]


def test_our_message_is_the_one_that_celery_writes_for_a_canvas_chain(server):
    wakeup = Wakeup("id", "kind", 7, "b", "queue", 5, 1234, '["a","b","c","d"]')
    with Celery(set_as_current=False) as app:
        app.conf.update(broker_settings(load_settings(redis_url=server.url)))
        links = [app.signature(f"workyard.kind.{p}", ("id", 7 + n), immutable=True) for n, p in enumerate("bcd")]
        links[0].set(**delivery_options(wakeup))
        with app.connection_for_write() as connection:
            chain(*links, app=app).apply_async(producer=app.amqp.Producer(connection))

    by_celery = server.client.rpop(Keys("workyard").message_list("queue", 5))

    assert meaning(first_message(wakeup)) == meaning(by_celery)
