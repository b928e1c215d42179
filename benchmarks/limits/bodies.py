"""Inputs as large as their route takes, each with its fault where it costs the most to find."""

from collections.abc import Callable
from itertools import islice, product
from string import ascii_letters, digits

from apps.engine.snapshot import MAX_BYTES, MAX_RECORD_BYTES

Bodies = dict[str, Callable[[], bytes]]
ROOM = MAX_BYTES - 4096
START = '{"format":1,"name":"big",'
EMOJI = "\N{CLOUD WITH RAIN}"  # one makes Python keep a whole text at four bytes a character
COMPONENT = '{"id":"s","executors":1}'
STRAY = '{"topology":"?","supervisor":"?","port":1,"executors":{"?":1}}'  # a worker of no topology
ONE_TOPOLOGY = START + '"topologies":[{"id":"t","owner":"o","components":['


def names(number: int, length: int = 3) -> list[str]:
    return list(map("".join, islice(product(digits + ascii_letters, repeat=length), number)))


def each(item: str, values: list[str]) -> str:
    return ",".join(item.replace("#", value) for value in values)


def repeated(start: str, item: str, end: str, size: int = ROOM) -> bytes:
    return (
        start.encode() + item.encode() * ((size - len(start) - len(end)) // len(item.encode())) + end.encode()
    )


def then_a_stray(field: str, record: str, most: int = 100_000) -> bytes:
    """As many sound records as fit, each with its number for `@`, and then the one fault."""
    number = min(most, ROOM // (len(record.encode()) + 6))
    records = ",".join(record.replace("@", str(n)) for n in range(number))
    return f'{START}"{field}":[{records}],"workers":[{STRAY}]}}'.encode()


def topology(components: str, more: str = "") -> str:
    return f'{{"id":"@","owner":"o",{more}"components":[{components}]}}'


def supervisor(ports: int, more: str = "") -> str:
    shuffled = ",".join(str(n * 7919 % 65535 + 1) for n in range(ports))
    return f'{{"id":"@","host":"h","cpu":1,"memory":1,{more}"ports":[{shuffled}]}}'


def components(more: str = "", prefix: str = "", most: int = 2000) -> bytes:
    thousand = each(f'{{"id":"{prefix}#","executors":1{more}}}', names(1000, 2))
    return then_a_stray("topologies", topology(thousand), most)


def workers() -> bytes:
    ports = ",".join(map(str, range(1, 1001)))
    node = f'{{"id":"#","host":"h","cpu":1,"memory":1,"ports":[{ports}]}}'
    full = ",".join(
        f'{{"topology":"t","supervisor":"#","port":{n},"executors":{{"s":1}}}}' for n in range(1, 1001)
    )
    hosts = names(ROOM // (len(node) + len(full) + 1100), 2)
    start = ONE_TOPOLOGY + '{"id":"s","executors":2000000}]}],'
    return f'{start}"supervisors":[{each(node, hosts)}],"workers":[{each(full, hosts)},{STRAY}]}}'.encode()


def inputs() -> str:
    return '{"id":"ab","executors":1,"inputs":[' + '"ab",' * (MAX_RECORD_BYTES // 5 - 100) + '"ab"]}'


def resources() -> str:
    return '"resources":{' + each('"#":1', [name for name in names(220_000) if name != "cpu"]) + "},"


def regions() -> str:
    return '"shared_memory":{' + each('"#":{}', names(220_000)) + "},"


SNAPSHOTS: Bodies = {
    "Size": lambda: b" " * (MAX_BYTES + 1),
    "Supervisors": lambda: repeated(START + '"supervisors":[', supervisor(0) + ",", "{}]}"),
    "Tenants": lambda: repeated(START + '"tenants":[', '{"name":"a"},', "{}]}"),
    "Topologies": lambda: repeated(START + '"topologies":[', topology(COMPONENT) + ",", "{}]}"),
    "Components": lambda: repeated(ONE_TOPOLOGY, COMPONENT + ",", COMPONENT + "]}]}"),
    "Executors": lambda: components(most=3000),
    "Hosts": lambda: repeated(f'{START}"blacklist":["{EMOJI}",', '"ab",', '"ab"]}'),
    "Empty workers": lambda: repeated(START + '"workers":[', "{},", "{}]}"),
    "One list of ports": lambda: repeated(START + '"supervisors":[{"ports":[', "1,", "1]}]}"),
    "One list of inputs": lambda: repeated(ONE_TOPOLOGY + '{"inputs":[', '"ab",', '"ab"]}]}]}'),
    "One name": lambda: repeated(f'{START}"suspect":["{EMOJI}', "a", '"]}'),
    "One field's name": lambda: repeated(f'{START}"{EMOJI}', "a", '":1}'),
    "One number": lambda: repeated(START + '"settings":{"drain_batch":', "9", "}}"),
    "One field, repeated": lambda: repeated(START, '"workers":[],', '"workers":[]}'),
    "Nesting": lambda: repeated(START + '"workers":', "[", ""),
    "Cut short": lambda: components()[:-1],
    "Not UTF-8": lambda: components()[:-9] + b"\xff",
    "Last, after components": components,
    "Last, after components with inputs": lambda: components(',"inputs":["00"]'),
    "Last, after components with resources": lambda: components(',"resources":{"a":1}'),
    "Last, after components named in emoji": lambda: components(prefix=EMOJI),
    "Last, after inputs": lambda: then_a_stray("topologies", topology(inputs())),
    "Last, after one topology's inputs": lambda: then_a_stray(
        "topologies", topology(",".join(inputs().replace("ab", name, 1) for name in ["ab", *names(14)]))
    ),
    "Last, after ports": lambda: then_a_stray("supervisors", supervisor(65535)),
    "Last, after resources": lambda: then_a_stray("supervisors", supervisor(0, resources())),
    "Last, after regions": lambda: then_a_stray("topologies", topology(COMPONENT, regions())),
    "Last, after workers": workers,
}
SMALL = MAX_RECORD_BYTES - 4096
CHANGES: Bodies = {
    "Size": lambda: repeated('{"changes":[', "{},", "{}]}"),
    "Nesting": lambda: repeated('{"changes":', "[", "", SMALL),
    "Tiny lists": lambda: repeated('{"changes":[', "[[[[[[[[]]]]]]]],", "0]}", SMALL),
    "Tiny objects": lambda: repeated('{"changes":[', '{"":{"":{"":{}}}},', "0]}", SMALL),
    "Last, after changes": lambda: repeated(
        '{"changes":[{"op":"put_supervisor","supervisor":' + supervisor(65535) + "},",
        '{"op":"free_slot","supervisor":"@","port":57617},',
        '{"op":"kill","id":"?"}]}',
        SMALL,
    ),
}
FORMS: Bodies = {"Size": lambda: repeated("username=", "%41", "")}
