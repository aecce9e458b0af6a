"""Which verdicts no longer belong to their window's rows. Only public signs decide, and never a value."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.store.draws import Claim
from dpw_tasks.store.window_files import SeenFiles

RESIZED = "The window's row count has changed by a tenth or more since it was last tested."
REWRITTEN = "The window's files have been rewritten since it was last tested."
NEW_FRAME = "dpw cannot tell one frame from another, so this window was not replayed."
UNPROVEN = "Nothing shows that the window still has the rows that were last tested."


@dataclass(frozen=True)
class Changes:
    reasons: dict[int, str]  # by the window's index
    seen: SeenFiles | None  # for the next run to compare with, if it is not what the store has


def find_changes(inputs: Inputs, claims: Mapping[str, Claim], before: SeenFiles) -> Changes:
    from dpw_tasks.counting.windows.file_versions import own_files

    data, windows = inputs.monitor.data, inputs.windowed.windows
    keys = [each.key or "" for each in inputs.keys]
    # The reference's windows may keep verdicts from before they were accepted.
    reference = set(() if data.frame else inputs.reference.overlap)
    tested = {
        index: claims[key] for index, key in enumerate(keys) if key in claims and index not in reference
    }
    if data.frame:
        return Changes(dict.fromkeys(tested, NEW_FRAME), None)
    own = own_files(inputs.windowed) if data.window else {}
    rewritten, seen = rewrites(before, {keys[i]: files for i, files in own.items() if windows[i].complete})
    reasons = {}
    for index, claim in tested.items():
        if claim.rows is None:
            continue
        if claim.superseded:
            reasons[index] = claim.superseded
        elif not data.hide_membership and 10 * abs(windows[index].rows - claim.rows) >= max(claim.rows, 1):
            reasons[index] = RESIZED
        elif keys[index] in rewritten:
            reasons[index] = REWRITTEN
    return Changes(reasons, None if seen == before else seen)


def unproven(inputs: Inputs, claims: Mapping[str, Claim]) -> list[int]:
    """The tested windows whose files may have changed. A gate cannot rely on their stored verdicts."""
    found = ((index, claims.get(each.key or "")) for index, each in enumerate(inputs.keys))
    return [
        i for i, claim in found if claim and claim.rows is not None and not is_untouched(inputs, i, claim)
    ]


def is_untouched(inputs: Inputs, index: int, claim: Claim) -> bool:
    return claim.files is not None and claim.files == inputs.file_digests.get(index)


def rewrites(before: SeenFiles, versions: dict[str, list[str]]) -> tuple[set[str], SeenFiles]:
    """The windows in which a file was replaced or removed, and the files to remember for the next run.

    A routine refresh would drain the budget, so two kinds of rewrite are ignored: one of every window,
    and one of several windows, for each window whose previous rewrite was also one of several.
    """
    known = versions.keys() & before.versions.keys()
    found = {key for key in known if Counter(before.versions[key]) - Counter(versions[key])}
    batch = found if len(found) > 1 else set()
    routine = batch if batch == known else batch.intersection(before.batched)
    batched = batch | known.intersection(before.batched) - found
    return found - routine, SeenFiles(versions=versions, batched=sorted(batched))
