import base64
import json

from celery import Celery

from tests.harness.stepped import RealYard
from tests.orchestrator.conftest import add, double
from workyard.workers.celery_app.broker_settings import broker_settings


def meaning(message):
    message = json.loads(message)
    encoded = message["properties"].get("body_encoding") == "base64"
    args, kwargs, embed = json.loads(base64.b64decode(message["body"]) if encoded else message["body"])
    links = [(link["task"], link["args"], link["kwargs"], link["immutable"]) for link in embed.pop("chain")]
    headers = [message["headers"][name] for name in ("lang", "task", "argsrepr")]
    properties = [message["properties"][name] for name in ("delivery_info", "priority")]
    return args, kwargs, embed, links, headers, properties, message["content-type"], message["content-encoding"]


def test_the_message_that_a_script_pushes_is_the_one_that_celery_writes_for_the_kinds_canvas(server, define):
    def last(state, ctx):
        pass

    app = define(add, double, last)
    with RealYard(app, server) as yard:
        job, messages = yard.manager.start("job"), yard._store.key.message_list("job", 5)
        ours = server.client.rpop(messages)
        canvas = app.workflows["job"].canvas(job.id)
        with Celery(set_as_current=False) as celery:
            celery.conf.update(broker_settings(yard.manager.settings))
            links = [celery.signature(dict(link)) for link in canvas.tasks]
            links[0].set(queue="job", priority=5)
            type(canvas)(*links, app=celery).apply_async()

    assert [link.task for link in canvas.tasks] == [f"workyard.job.{name}" for name in ("add", "double", "last")]
    assert meaning(ours) == meaning(server.client.rpop(messages))
