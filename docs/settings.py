"""Write settings.md from the settings themselves: `python -m docs.settings`."""

from pathlib import Path

import yaml
from pydantic_core import to_jsonable_python

from followup.campaign.settings import Campaign, Signals
from followup.settings import EVERY_DETECTOR, Injection, Recipe
from followup.settings import Settings as FollowupSettings
from followup.waveforms.populations.sources import Entry, Population
from gmmplus.jobs.condor.cluster import Cluster
from gmmplus.settings import HandoverSettings, PeriodSettings, Settings

PAGE = Path(__file__).with_suffix(".md")

INTRODUCTION = """\
<!-- Written by `python -m docs.settings`. Edit the settings' descriptions, not this page. -->

# Settings

Every config is YAML, and paths in it are relative to it. An unknown or repeated key is an error.
The search's durations need a unit: `yr` (365.25 days), `d`, `h`, `min`, `s` or `ms`. The
follow-up's are plain seconds. [Limits](limits.md) has the bounds that span several keys.
"""

# Each section: its heading, its text, its settings, and the settings that it shares and leaves out.
SECTIONS = [
    (
        "## Search",
        "`train`, `score` and `sensitivity` read `gmmplus.yaml` in the working folder, or the file "
        "given as\n`--config`. Flags override it. A path may be a list.",
        Settings,
        PeriodSettings,
    ),
    (
        "### The search, or one period",
        "These stand at the top level, or in an entry of `periods`, which takes the rest from the "
        "top level.",
        PeriodSettings,
        None,
    ),
    ("## Follow-up", "For [`gmmplus followup CONFIG`](followup.md).", FollowupSettings, None),
    ("### An injection", "Each entry of a follow-up's `injections`.", Injection, None),
    (
        "### From the search",
        "`score --followup CONFIG` and the search's `followup` section take the follow-up's keys "
        "but\n`trigger_time`, and these.",
        HandoverSettings,
        Recipe,
    ),
    (
        "## Campaign",
        "[`gmmplus campaign CONFIG`](campaigns.md) takes the follow-up's keys, with these added or "
        "changed.",
        Campaign,
        Recipe,
    ),
    ("### What to inject", "Each entry of a campaign's `injections`.", Signals, None),
    ("## Population", "For [`gmmplus inject FILE.yaml`](injections.md).", Population, None),
    ("### A model or table", "Each entry of a population's `injections`.", Entry, None),
    (
        "## Cluster",
        "[`--scheduler condor`](clusters.md) reads `cluster.yaml` in the working folder, or the "
        "file given as\n`--cluster`.",
        Cluster,
        None,
    ),
]

BOUNDS = {
    "minimum": "≥ {:,}",
    "exclusiveMinimum": "> {:,}",
    "maximum": "≤ {:,}",
    "exclusiveMaximum": "< {:,}",
    "maxItems": "up to {:,} entries",
    "maxProperties": "up to {:,} entries",
    "maxLength": "up to {:,} characters",
}


def allowed(schema):
    """The choices and bounds in a field's JSON schema."""
    found = [f"`{choice}`" for choice in schema.get("enum", [])]
    found += [words.format(schema[key]) for key, words in BOUNDS.items() if key in schema]
    for inner in [*schema.get("anyOf", []), schema.get("items", {})]:
        found += allowed(inner) if inner else []
    return list(dict.fromkeys(found))


def default(field):
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.default)
    if isinstance(value, dict):
        value = value.get(EVERY_DETECTOR, value)
    if value in (None, "", [], {}):
        return ""
    return f"`{yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]}`"


def table(model, shared):
    schemas = model.model_json_schema()["properties"]
    yield "| Key | Default | Allowed | Meaning |\n|---|---|---|---|"
    for key, field in sorted(model.model_fields.items(), key=lambda f: not f[1].is_required()):
        inherited = shared and shared.model_fields.get(key)
        if not (inherited and inherited.description == field.description):
            meaning = field.description.replace("|", r"\|")
            yield f"| `{key}` | {default(field)} | {', '.join(allowed(schemas[key]))} | {meaning} |"


def page():
    sections = (
        "\n".join([heading, "", text, "", *table(model, shared), ""])
        for heading, text, model, shared in SECTIONS
    )
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
