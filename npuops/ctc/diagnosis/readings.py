"""Report what the search for a reading finds: the axes, the blank, an id shift, the direction."""

from collections.abc import Iterable, Iterator
from itertools import chain, permutations

from ..._util.dtypes import Array
from ..emissions import kind_of
from ..fit import Fit
from ..reading import NO_VOCABULARY, Reading, Search
from ..text.layouts import Layout, all_layouts, suits, usual_layouts
from ..text.transcript import labels_for_loss
from .call import Call, Item
from .findings import Finding


def axes(call: Call, array: Array, lengths: list[int] | None) -> None:
    """Give each item its frames: as (T, N, C), unless the sizes or the fit favour other axes."""
    count, names = len(call.items), "TNC" if array.ndim == 3 else "TC"
    given = tuple(range(array.ndim))
    views = {
        order: array.transpose(order) if array.ndim == 3 else array.transpose(order)[:, None]
        for order in sorted(permutations(given), key=lambda order: order[-1] != given[-1])
    }
    views = {order: view for order, view in views.items() if view.shape[1] == count}
    if not views:
        raise ValueError(f"log_probs has shape {array.shape}, but there are {count} targets")
    highest = max(item.labels.max(initial=0) for item in call.items)

    def signs(order: tuple[int, ...]) -> int:
        """Count the sizes that suit. One may be another mistake, such as a softmax over time."""
        frames, _, classes = views[order].shape
        vocab_suits = any(suits(listing, classes) for listing in call.listings)
        normalised = kind_of(views[order][:1]) != "logits"
        longest = max(lengths or [0]) == frames
        return sum([order == given, vocab_suits, normalised, longest, bool(highest < classes)])

    def fit(path: Array, classes: int) -> Fit:
        """Score a (T, N) path, with its busiest class for the blank, as that may be wrong too."""
        paths = [path[: lengths and max(lengths[n], 0), n] for n in range(count)]
        search = Search(paths, [item.target for item in call.items], classes)
        listings = NO_VOCABULARY if search.has_ids else call.listings
        blanks = {int(search.counts.argmax()), call.blank % classes}
        found = search.best_among(chain(*(all_layouts(listings, search.counts, b) for b in blanks)))
        return found.fit if found else Fit(0, 1)

    order = max(views, key=signs)
    scores, path = views[order], views[order].argmax(-1)
    best = fit(path, scores.shape[2])
    for rival, view in views.items():
        if rival == order or (best.significant and rival[-1] != order[-1]):
            continue  # Other classes take a pass over the array, and cannot mend a good fit.
        after = fit(rival_path := view.argmax(-1), view.shape[2])
        if after.significant and after.score > best.score:
            order, scores, path, best = rival, view, rival_path, after
    if order != given:
        held = ", ".join(names[order.index(axis)] for axis in given)
        message = f"log_probs is ({held}) = {array.shape}, not ({', '.join(names)})."
        call.report(Finding("layout", message, f"Use log_probs.permute{order}."))
    elif count > 1:
        # Scrambled frames hold a part of every text, so a part that matches proves nothing.
        after = fit(unscrambled := path.reshape(count, -1).T, scores.shape[2])
        if after.significant and after.error_rate < best.error_rate / 2:
            message = "log_probs was reshaped from (N, T, C), which scrambles items and frames."
            call.report(Finding("layout", message, "Use transpose(0, 1), not reshape or view."))
            scores, path = scores.reshape(count, len(path), -1).swapaxes(0, 1), unscrambled
    call.classes = scores.shape[2]
    for item in call.items:
        item.padded, item.path = scores[:, item.number], path[:, item.number]


def reading(call: Call, blank_is_given: bool, ignore: Iterable[str] | None) -> None:
    """Find the layout and the blank, undo a shift or a reversal, and spell the texts."""
    search, given = call.search(call.sound), call.blank
    try:
        found = _best_reading(call, search, blank_is_given)
    except ValueError as error:
        call.report(unsuited_vocabulary(error))
        for item in call.items:
            item.lost |= item.transcript is not None
        call.listings, search = NO_VOCABULARY, call.search(call.sound)
        found = _best_reading(call, search, blank_is_given)
    call.blank, call.vocabulary = found.layout.blank, found.layout.vocabulary(search.counts)
    if blank_is_given and call.blank != given:
        share = search.counts / max(search.counts.sum(), 1)
        fault = f"is not one of the {call.classes} classes"
        if 0 <= given < call.classes:
            fault = f"is on top in {share[given]:.0%} of the frames"
        message = (
            f"The given blank, {call.name(given)}, {fault}. "
            f"Class {call.name(call.blank)} behaves as the blank, with {share[call.blank]:.0%}."
        )
        call.report(Finding("wrong-blank", message, f"Pass blank={call.blank}."), *call.items)

    # Where the model reads some items as they are, a change can only concern single ones.
    unread = [i for i in call.sound if not call.search([i]).scored(found.layout).fit.reads_most]
    if len(unread) < len(call.sound):
        for item in unread:
            _shift_or_reverse(call, [item], found.layout)
    elif found.shift or found.reversed:
        _shift_or_reverse(call, call.sound, found.layout)

    ignore = list(ignore) if isinstance(ignore, Iterator) else ignore
    for item in call.items:
        if item.transcript is not None and not item.lost:
            try:
                item.labels = labels_for_loss(item.transcript, call.vocabulary, item.best, ignore)
            except (TypeError, ValueError) as error:
                message = f"The text cannot be spelled: {error}."
                whose = [item] if len(call.items) > 1 else []
                call.report(Finding("unknown-tokens", message, "Respell the text."), *whose)
                item.lost = True


def unsuited_vocabulary(error: Exception) -> Finding:
    """Turn the refusal of a vocabulary into a finding."""
    message = f"The vocabulary does not suit log_probs: {error}."
    return Finding("unknown-tokens", message, "Pass this model's vocabulary.")


def _best_reading(call: Call, search: Search, blank_is_given: bool) -> Reading:
    """Search all layouts. The given blank is the usual one, unless the vocabulary denies it."""
    listings, counts, blank = call.listings, search.counts, None
    usual = usual_layouts(listings, counts, None)
    if blank_is_given and usual:
        own = usual_layouts(listings, counts, call.blank) if 0 <= call.blank < call.classes else []
        # Text is spelled around a named blank. With ids, the model has to bear the name out.
        named = usual[0].names_blank and all(layout.blank != call.blank for layout in usual)
        denied = named and (not search.has_ids or counts[usual[0].blank] == counts.max() > 0)
        if own and (own[0].names_blank or not denied):
            blank = call.blank
        elif listings is NO_VOCABULARY:
            blank = int(counts.argmax())
    if blank is not None:
        usual = usual_layouts(listings, counts, blank)
    return search.checked(search.best(usual, all_layouts(listings, counts, None)), listings, blank)


def _shift_or_reverse(call: Call, items: list[Item], layout: Layout) -> None:
    search = call.search(items)
    found = search.best([layout], [])
    if not found or not (found.shift or found.reversed):
        return
    evidence = (
        f"the greedy decoding's error rate falls from {search.scored(layout).fit.error_rate:.0%} "
        f"to {found.fit.error_rate:.0%}"
    )
    if found.reversed:
        message = f"The model reads the target backwards: with that undone, {evidence}."
        fix = "Reverse the labels. A model reads print from left to right, in Arabic too."
        call.report(Finding("reversed", message, fix), *items)
        for item in items:
            item.padded, item.path = item.scores[::-1], item.best[::-1]
    else:
        message = f"The label ids are off by {-found.shift:+}: with that undone, {evidence}."
        fix = (
            f"{'Add' if found.shift > 0 else 'Subtract'} {abs(found.shift)}; "
            "build the ids from the model's own vocabulary, blank included."
        )
        call.report(Finding("id-shift", message, fix), *items)
        for item in items:
            item.labels = item.labels + found.shift
