"""An index as one file. Writers take turns, and each keeps what the others changed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from keysieve.apply.index.contents import Contents, Entry, Thinner
from keysieve.compute.verification import WordPoints
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.registry import describe, rebuild
from keysieve.core.arrays import Record, nested, unnested
from keysieve.core.errors import KeysieveError
from keysieve.stages.fitted import Fitted
from keysieve.stages.retriever import Retriever
from keysieve.stages.saved import chain_from_record, chain_record
from keysieve.stages.search_index import Reranker
from keysieve.stages.workspace import Workspace
from keysieve.storage.archives import load_archive, packed, save_archive, unpacked
from keysieve.storage.cache import CacheEntry

FORMAT = 2
_PLAIN = ("source", "stamp", "detected", "kept", "is_later")
_ABOUT = ("budget", "refitted", "trained_on", "identity")


class Stored(NamedTuple):
    """What a file held when it was last read or written here."""

    path: Path
    signature: tuple[int, ...]
    contents: Contents


def _signature(path: Path) -> tuple[int, ...]:
    stat = path.stat() if path.exists() else None
    return (stat.st_ino, stat.st_size, stat.st_mtime_ns) if stat else ()


def read(path: Path, device: str) -> Stored:
    """Open a file. It names plugins that must be installed, and holds no code."""
    signature, record = _signature(path), load_archive(path, "index", FORMAT)
    try:
        return Stored(path.resolve(), signature, _contents(record, device))
    except KeyError as error:
        raise KeysieveError(f"{path} is damaged: it lacks {error}. Index again.") from error
    except KeysieveError as error:
        raise KeysieveError(f"{path} needs a plugin as it was installed: {error}") from error


def write(contents: Contents, path: Path, last: Stored | None) -> Stored:
    """Replace the file. If it has changed since `last`, both sets of changes are written."""
    from filelock import FileLock

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if last and last.path == path and _signature(path) not in (last.signature, ()):
            theirs = read(path, contents.retriever.workspace.device).contents
            contents = _merged(last.contents, contents, theirs, path)
        save_archive(path, "index", FORMAT, _record(contents))
        return Stored(path, _signature(path), contents)


def _merged(base: Contents, ours: Contents, theirs: Contents, path: Path) -> Contents:
    if not (ours.thinner and theirs.thinner and ours.thinner.identity == theirs.thinner.identity):
        raise KeysieveError(
            f"{path} was built anew after it was loaded here, so it is left as it is. Load it and "
            "make the changes again, or save under another name."
        )
    entries = {
        n: e for n, e in theirs.entries.items() if n in ours.entries or n not in base.entries
    }
    for name, entry in ours.entries.items():
        old, other = base.entries.get(name), entries.get(name)
        # Having thinned an image again doesn't undo its removal or replacement by the other.
        if (
            old is None
            or old.key != entry.key
            or (old is not entry and other and other.key == old.key)
        ):
            entries[name] = entry
    folder = theirs.folder if ours.folder == base.folder else ours.folder
    return replace(ours, folder=folder, entries=entries)


def _record(contents: Contents) -> Record:
    retriever, workspace = contents.retriever, contents.retriever.workspace
    entries, shared = contents.entries.values(), retriever.encoder.vocabularies
    record: dict[str, Any] = {
        "detector": describe(workspace.detector),
        "encoder": describe(retriever.encoder.plugin),
        "reducer": describe(retriever.reducer),
        "rerank": retriever.reranker.plugin.depth,
        "max_size": workspace.max_size,
        "seed": workspace.seed,
        "folder": contents.folder and str(contents.folder),
        "names": contents.names,
        "keys": [entry.key for entry in entries],
        **nested("encoder", retriever.encoder.to_record()),
        **nested("reranker", retriever.reranker.to_record(shared)),
        **nested("index", contents.arrays),
    }
    if (thinner := contents.thinner) is None:
        return record
    selector = chain_record(thinner.chain, {**retriever.reranker.vocabularies, **shared})
    return record | {
        **{name: getattr(thinner, name) for name in _ABOUT},
        **nested("selector", selector),
        **nested("entries", packed(map(_entry_record, entries))),
    }


def _entry_record(entry: Entry) -> Record:
    plain = {name: getattr(entry, name) for name in _PLAIN}
    points = entry.points and {"words": entry.points.words, "geometry": entry.points.geometry}
    return plain | nested("code", entry.code) | (points or {})


def _entry(key: str, record: Record) -> Entry:
    words = record.get("words")
    points = None if words is None else WordPoints(words, record["geometry"], words[:0])
    plain = {name: record[name] for name in _PLAIN}
    return Entry(key, code=unnested("code", record), points=points, **plain)


def _contents(record: Mapping[str, Any], device: str) -> Contents:
    detector: Detector = rebuild(Detector, record["detector"])
    workspace = Workspace(detector, record["max_size"], record["seed"], device=device)
    plugin: Encoder = rebuild(Encoder, record["encoder"])
    encoder = Fitted.from_record(plugin, unnested("encoder", record))
    shared = encoder.vocabularies
    reranker = Fitted.from_record(Reranker(record["rerank"]), unnested("reranker", record), shared)
    retriever = Retriever(workspace, encoder, rebuild(Reducer, record["reducer"]), reranker)
    thinner, entries = None, map(Entry, record["keys"])
    if "identity" in record:
        chain = chain_from_record(unnested("selector", record), {**reranker.vocabularies, **shared})
        thinner = Thinner(chain, *(record[name] for name in _ABOUT))
        entries = map(_entry, record["keys"], unpacked(unnested("entries", record)))
    folder, arrays = record["folder"] and Path(record["folder"]), unnested("index", record)
    named = dict(zip(record["names"], entries, strict=True))
    return Contents(retriever, thinner, CacheEntry.of(arrays), folder, named)
