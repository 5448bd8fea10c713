"""The rights that a Redis user needs. deploy/redis.acl grants just these, and a test keeps the two in step."""

from typing import Any

from workyard.store.keys import Keys

_BY_ARITY = {
    0: "ping time",
    1: "del exists get hgetall hkeys hlen hvals llen lpop mget persist pttl rpop scan scard smembers type unlink xlen "
    "strlen hrandfield zcard zpopmin subscribe unsubscribe",
    2: "append brpop evalsha expire hdel hexists hget hmget hscan lindex lpush pexpire publish rename rpush sadd set "
    "srem sismember wait zmscore zrank zrem zscan zscore",
    3: "getrange hincrby hset hsetnx lrange ltrim xrange xrevrange xtrim zadd zcount zincrby zrange zrangebylex "
    "zrangebyscore lrem zremrangebyscore zrevrange zrevrangebyscore",
    4: "lmove xadd",
}
_OTHERS = ["script|load", "script|exists", "xread", "multi", "exec", "discard", "watch", "unwatch", "select"]
COMMANDS = sorted([*" ".join(_BY_ARITY.values()).split(), *_OTHERS])
OPTIONAL = ["info", "psubscribe", "punsubscribe"]
"""For warnings and the check of memory, and for Flower. Not `client|setinfo`: Redis before 7.2 refuses that rule."""


def missing_rights(client: Any, keys: Keys) -> list[str]:
    """What Redis says to each command that it refuses. It judges them as they are queued, so none of them runs."""
    from redis.exceptions import NoPermissionError, ResponseError

    name = keys("probe")
    trials = [[word, *[name] * arity] for arity, words in _BY_ARITY.items() for word in words.split()]
    trials += [["script", "load", ""], ["xread", "STREAMS", name, "0"]]
    connection, refusals = client.connection_pool.get_connection(), []
    try:
        connection.send_command("MULTI")
        connection.read_response()
        connection.send_packed_command(connection.pack_commands(trials))
        for _ in trials:
            try:
                connection.read_response()
            except NoPermissionError as refusal:
                refusals.append(str(refusal))
            except ResponseError:
                continue  # such as a full memory, which is no matter of rights
    except NoPermissionError as refusal:
        refusals.append(str(refusal))
    finally:
        connection.disconnect()  # which discards them
        client.connection_pool.release(connection)
    return list(dict.fromkeys(refusals))
