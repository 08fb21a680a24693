"""What sets a run apart from one with default options, and the command that applies it."""

import json

from keysieve.contracts.context import Fittable
from keysieve.contracts.detectors import StoredDetector
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.selectors import Selector
from keysieve.core.options import options_of
from keysieve.core.settings import Settings
from keysieve.runs.plan import CHAIN, DEFAULT_PLUGINS, Plan
from keysieve.runs.results import flatten

_NAMED_SETTINGS = ("apply_to", "max_size", "rerank", "vocabulary.size", "vocabulary.exact", "seed")


def changed_options(plan: Plan) -> list[str]:
    """The options that tell this run from one with default options."""
    plugins = {slot: type(p)() for slot, p in plan.plugins().items() if p and slot != "dataset"}
    plugins |= {
        s: p.for_task(plan.task.name)
        for s, p in plugins.items()
        if isinstance(p, Fittable | Matcher)
    }
    if plan.uses("encoder"):
        selectors = {s: p for s, p in plugins.items() if isinstance(p, Selector)}
        plugins |= {slot: each.for_encoder(plan.encoder) for slot, each in selectors.items()}
    defaults = flatten({slot: options_of(plugin) for slot, plugin in plugins.items()})
    defaults |= {k: v for k, v in flatten(options_of(Settings())).items() if k in _NAMED_SETTINGS}
    given = flatten(plan.config())
    return [name for name, value in defaults.items() if given.get(name, value) != value]


def applying_command(plan: Plan) -> list[str]:
    """The command that thins a folder as this run does."""
    options = flatten(plan.config())
    is_index = plan.uses("encoder") and not isinstance(plan.detector, StoredDetector)
    chain = ["load_selector"] if plan.selection.saved else [*CHAIN]
    slots = [*chain, "budget", *["encoder"] * is_index]
    slots += [s for s in ("detector", *["reducer"] * is_index) if options[s] != DEFAULT_PLUGINS[s]]
    roots = {*slots, "detector", "max_size", "vocabulary", *["rerank"] * is_index}
    changed = [name for name in changed_options(plan) if name.partition(".")[0] in roots]
    overrides = [
        f"{'selector@' * (name in CHAIN[1:])}{name}={_typed(options[name])}"
        for name in (*slots, *changed, "vocabulary.train")
        if options.get(name) is not None
    ]
    folder = str(options.get("dataset.root") or "photos")
    if is_index:
        return ["keysieve", "index", folder, *overrides, "--to", "photos.index"]
    return ["keysieve", "select", folder, *overrides, "--task", plan.task.name, *plan.task.export]


def _typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
