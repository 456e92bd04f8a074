"""kistore attest and kistore retract"""

from typing import Annotated

import typer

from kistore.cli.common import AsJson, Key, Ref, opened, report_written, text_option

_TYPES = (
    "measured, reproduced, could_not_reproduce, environment_note, regression_observed, "
    "slowdown_accepted or withdrawn."
)


def attest(
    context: typer.Context,
    ref: Ref,
    type: Annotated[str, text_option("--type", "T", _TYPES)],
    note: Annotated[str | None, text_option("--note", "TEXT", "Up to 2,000 characters.")] = None,
    rerun: Annotated[str | None, text_option("--rerun", "REF", "Your own run of the same.")] = None,
    url: Annotated[str | None, text_option("--evidence-url", "URL", "An https link.")] = None,
    observed: Annotated[
        float | None, text_option("--observed", "VALUE", "What you measured, in the run's unit.")
    ] = None,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Sign a statement about a record, in a signed commit.

    Example: kistore attest 65e01fad --type reproduced --rerun 3fa9c2
    """
    with opened(context) as store:
        written = store.attest(
            ref, type=type, note=note, rerun=rerun, evidence_url=url, observed=observed, key=key
        )
    report_written(written, "attestation", as_json)


def retract(
    context: typer.Context,
    ref: Ref,
    reason: Annotated[str, text_option("--reason", "TEXT", "Why it no longer stands.")],
    replacement: Annotated[
        str | None, text_option("--replacement", "REF", "The run that supersedes it.")
    ] = None,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Take a run out of rankings. It stays citable.

    Example: kistore retract 65e01fad --reason "The cache was warm"
    """
    with opened(context) as store:
        written = store.retract(ref, reason=reason, replacement=replacement, key=key)
    report_written(written, "retraction", as_json)
