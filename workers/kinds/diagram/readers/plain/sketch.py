"""Nodes and groups that are known only by the names that a text calls them."""

import re
from collections import defaultdict

from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Message, Node, Shape
from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.reading import Draft

# A name's last word says what it is: "User database" is a database, and "Database user" a person.
_USUAL_SHAPES: dict[Shape, str] = {
    "database": r"databases?|dbs?|data ?store|warehouse|cache|replica|postgres(?:ql)?|(?:my|no|ms)?sql(?:ite| server)?"
    r"|(?:maria|mongo|dynamo|cosmos|influx|cockroach|duck)db|mongo|redis|valkey|memcached|oracle|aurora|rds|cassandra"
    r"|elasticsearch|bigquery|snowflake|clickhouse|データベース|キャッシュ|데이터베이스|캐시|数据库|缓存",
    "queue": r"queues?|topic|broker|(?:message|event|service) bus|kafka|(?:rabbit|active|rocket)?mq|sqs|nats|pub/?sub"
    r"|kinesis|キュー|큐|队列",
    "person": r"users?|customers?|admins?|administrators?|visitors?|developers?|employees?|person|people|staff"
    r"|ユーザー?|利用者|顧客|管理者|担当者|사용자|고객|관리자|用户|管理员",
}
_SHAPE_PATTERNS = {
    shape: re.compile(rf"(?:(?<![a-z])|(?=[^\0-\x7f]))(?:{words})(?: ?\d+)?(?: ?\([^()]*\))?$")
    for shape, words in _USUAL_SHAPES.items()
}
_ACTION = re.compile(
    r"(?:add|ask|back ?up|build|call|charge|check|clear|create|delete|email|find|load|log|migrate|notify|query|read"
    r"|register|save|send|store|update|validate|verify|write) |.* (?:to|in|into|from|the|a|an) "
)
PROTECTED = r'"[^"]*+"|“[^“”]*+”|「[^「」]*+」|\([^()]*+\)|（[^（）]*+）|\[[^\[\]]*+\]'
_WRAPPED = re.compile(r"^(?:\*\*(.+)\*\*|`(.+)`|\[([^\[\]]+)\]|「([^「」]+)」|【([^【】]+)】)$")
_LIST_SEPARATOR = re.compile(rf"{PROTECTED}|(?<=\d),(?=\d{{3}})|(?P<cut>[,，、](?: *+and )?)")
_KANA = re.compile("[ぁ-ヿ]")
_JAPANESE_WORD = re.compile(r"[一-鿿々]+[ぁ-ん]*|(?!の)[ぁ-ん]+|[ァ-ヿ]+|[^\sぁ-ヿ一-鿿々]+")
# Scripts with no spaces, and the share of a word that a character of each stands for.
_UNSPACED = {re.compile("[一-鿿]"): 0.6, re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"): 0.2}


def word_count(text: str, context: str = "") -> float:
    """About how many words a text has, in any script. `context` tells Japanese from Chinese."""
    if re.search("[ぁ-ん]", text):
        return len(_JAPANESE_WORD.findall(text))
    count = 0.0
    for script, share in () if text.isascii() or _KANA.search(text + context[:1000]) else _UNSPACED.items():
        text, characters = script.subn(" ", text)
        count += share * characters
    return count + sum(any(map(str.isalnum, word)) for word in text.split())


def is_plain_name(name: str, context: str = "") -> bool:
    """Whether `name` can be nothing but a name. It takes three words to say that one thing acts on another."""
    if any(f"{opener}{name}{closer}" in context for opener, closer in ('""', "“”", "「」", "``")):
        return True
    bare = re.sub(r"[(（][^()（）]*+[)）]", "", name)
    proper = bare.isascii() and not bare.isupper() and not re.search(r"(?:^| )[a-z]", bare)
    return proper or (word_count(bare, context) < 3 and not re.match(r"[a-z]+ [A-Z]", bare))  # as in "calls API"


def usual_shape(name: str) -> Shape:
    name = name.partition("\n")[0].casefold()
    if name.endswith(("?", "？")):
        return "decision"
    if len(name) > 60 or _ACTION.match(name):
        return "box"
    return next((shape for shape, pattern in _SHAPE_PATTERNS.items() if pattern.search(name)), "box")


def cut(text: str, separator: re.Pattern[str]) -> list[str]:
    """Split at the group `cut` of `separator`, whose other branches match what must stay whole."""
    parts, start = [], 0
    for found in separator.finditer(text):
        if found["cut"]:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


def names_in(text: str) -> list[str]:
    """`A, B, "C, Inc."` as three names."""
    bare = (_WRAPPED.sub(lambda found: found[found.lastindex or 0], name) for name in cut(text, _LIST_SEPARATOR))
    return [name for name in map(labels.tidy, map(labels.unquote, bare)) if name]


class Sketch:
    """Names match whatever their case, and the first spelling is the one shown."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._ids: dict[str, str] = {}
        self._by_bare_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_last_word: defaultdict[str, list[str]] = defaultdict(list)

    def knows(self, name: str) -> bool:
        return name.casefold() in self._ids

    def full_name(self, name: str) -> str:
        """What "the API" refers to, after "the REST API"."""
        ending = f" {name.casefold()}"
        longer = [each for each in self._by_last_word[ending.split()[-1]] if each.casefold().endswith(ending)]
        return longer[0] if len(longer) == 1 and not self.knows(name) else name

    def node(self, name: str) -> str:
        """The id of the node or group of that name. A new name makes a node."""
        key = name.casefold()
        described = self._by_bare_name[key]  # "API" is the "API (Go)" named before it
        found = self._ids.get(key) or (described[0] if len(described) == 1 else None)
        return found or self.new_node(name, usual_shape(name))

    def new_node(self, label: str, shape: Shape) -> str:
        """A node of its own, even if another has the same label."""
        unique = label
        while unique in self.draft.nodes or unique in self.draft.groups:
            unique = f"{unique} #{len(self.draft.nodes)}"
        self._ids.setdefault(label.casefold(), unique)
        self._by_last_word[label.casefold().rpartition(" ")[2]].append(label)
        if label.endswith(")"):
            self._by_bare_name[label.casefold().partition(" (")[0]].append(unique)
        return self.draft.add_node(Node(id=unique, label=label, shape=shape)).id

    def group(self, name: str) -> str:
        """The id of the group of that name. What was a node so far becomes a group."""
        if name.casefold() not in self._ids:
            self._ids[name.casefold()] = self.draft.add_group(Group(id=name, label=name)).id
        elif node := self.draft.nodes.pop(self._ids[name.casefold()], None):
            self.draft.add_group(Group(id=node.id, label=node.label, parent=node.group))
        return self._ids[name.casefold()]

    def put(self, member: str, group: str) -> bool:
        """False if `member` is already somewhere else. Being told of an outer group, and then an inner one, is fine."""
        draft = self.draft
        current = draft.groups[member].parent if member in draft.groups else draft.nodes[member].group
        if group in draft.ancestry(current):
            return True
        if member in draft.nodes and current in draft.ancestry(group):
            draft.nodes[member].group = None
        return draft.place(member, group)

    def connect(self, edge: Edge) -> None:
        """Add an edge whose ends are names."""
        self.draft.add_edge(
            edge.model_copy(update={"source": self.node(edge.source), "target": self.node(edge.target)})
        )

    def finish(self) -> None:
        draft = self.draft
        if draft.type == "sequence" and all({edge.source, edge.target} <= draft.nodes.keys() for edge in draft.edges):
            draft.steps = [Message(edge=index) for index in range(len(draft.edges))]
        else:
            draft.type = "graph"
