"""What a query in plain words asks of this store. static/words.js follows the same tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from kistore.cache.search_index import WORD
from kistore.cache.tables import COHORT, GROUP
from kistore.errors import UsageError
from kistore.manifests import kinds
from kistore.manifests.spellings import squeezed
from kistore.query.search.cohorts import found_serving
from kistore.query.search.language import AXIS, PUNCTUATION, SIZE, Term, parse, size_in
from kistore.query.search.matches import Matches, hints
from kistore.query.search.values import HEX
from kistore.query.snapshot import Snapshot
from kistore.query.titles import contender_title, group_title
from kistore.results.search import NamedObject, Understood

FILLER = """
    a an the of on in at for with and to by from using is are was it its that this there has have
    what whats what's what\u2019s which who how where when does do can i me my we you please
    show find give get list need want use run runs running result results benchmark benchmarks
    fastest faster fast quickest quick best better most lowest highest optimal efficient
    kernel kernels implementation implementations code op operation gpu gpus hardware card
    time latency speed performance throughput serving serve inference model
    size shape dtype precision commit digest written serves scenario
    should would could recommend did got so slow slower regress regressed regression trend history
""".split()  # noqa: SIM905
# A longer filler that is part of a name was meant so. "on" is in too many names by chance.
LONGEST_BY_CHANCE = 3
SYNONYMS = {"matmul": "gemm", "gemm": "matmul", "attention": "attn", "attn": "attention"}
# The filters that a word which is in no name may be a value of.
GUESSED = (
    *("gpu", "arch", "dtype", "language", "framework", "model", "family", "project"),
    *("license", "source", "trust", "status", "commit", "digest", "shape"),
)

AXIS_WORDS = {"dimension": "dim", "sequence": "seq", "length": "len", "bs": "batch"}
AXIS_ENDINGS = ("size", "dim", "len")
LINKS = {
    "of": "=",
    "is": "=",
    "equals": "=",
    "at least": ">=",
    "at most": "<=",
    "up to": "<=",
    "over": ">",
    "above": ">",
    "under": "<",
    "below": "<",
}
_NAME = "[a-z][a-z0-9_-]*"
# Up to three words, then a sign or a link, then a number. What is in quotes is passed over.
SIZE_PHRASE = re.compile(
    rf'"[^"]*"|(?<!\S)((?:{_NAME} ){{0,2}}?{_NAME})'
    rf"(?: ?([<>!=]=|[<>=]) ?| (?:(?:of |is )?({'|'.join(LINKS)}) )?)({SIZE.pattern})(?!\S)",
    re.IGNORECASE | re.ASCII,
)
MOST_OBJECTS = 8

# Phrases, outside quotes, and the terms that they stand for.
IDIOMS = [
    (re.compile(rf'(?<!\S){phrase}[,.;?!]*(?!\S)(?=(?:[^"]*"[^"]*")*[^"]*$)', re.I | re.A), terms)
    for phrase, terms in {
        r"matrix[ -]multipl\w+": "gemm",
        r"(gemm|matmul) (\d+)x(\d+)x(\d+)": r"\1 m=\2 n=\3 k=\4",
        r"(\d{1,3})(?:x? gpus|x? accelerators|-gpu)": r"gpus:\1",
        r"(?:1|one|a single) gpu": "gpus:1",
        r"(\d{1,3})[x×] ?([a-z]{1,2}\d{2,3}x?)": r"gpus:\1 \2",
        r"(\d+) (hidden|batch|heads|tokens)(?: size)?(?! (?:size|of|is|at|[\d=<>]))": r"\2 \1",
    }.items()
]
SCENARIOS = ("server", "offline", "interactive")
# In words, as in "llama 3.1 8b instruct".
LONGEST_MODEL_NAME = 4


class Query(NamedTuple):
    """`plain` are the terms before their words were fitted to what kernel runs are called."""

    terms: Sequence[Term]
    plain: Sequence[Term]
    matches: Matches
    understood: Understood

    def hints(self) -> list[str]:
        """Of a digest that names something, it is no news that it is not a run's."""
        is_named = bool(self.understood.objects)
        snapshot = self.matches.snapshot
        terms = (term for term in self.terms if not (is_named and _digits(term)))
        return hints(snapshot, [term for term in terms if not _is_served(snapshot, term)])


def understand(snapshot: Snapshot, typed: Sequence[Term]) -> Query:
    """A query that matches as it stands is taken so, unless it matches only by chance."""
    matches, plain, ignored = Matches(snapshot, typed), typed, list[str]()
    if not matches or _is_by_chance(matches):
        with suppress(UsageError):  # Then what was in quotes is not a query, but text.
            sentence = " ".join(_opened(snapshot, term) for term in typed)
            for idiom, meaning in IDIOMS:
                sentence = idiom.sub(meaning, sentence)
            plain = parse(_with_axes(snapshot, sentence))
        kept = [term for term in plain if not _is_filler(term)]
        if kept := kept or [term for term in plain if _is_name(snapshot, _bare(term.value))]:
            ignored = [_bare(term.text) or term.text for term in plain if term not in kept]
            plain = list(_gathered(snapshot, [_without_punctuation(snapshot, t) for t in kept]))
        matches = Matches(snapshot, [_fitted(snapshot, term) for term in plain])
        if not matches and matches.terms != plain and found_serving(snapshot, plain, 0).runs:
            matches = Matches(snapshot, plain)
    terms = matches.terms
    objects = [found for term in terms for found in _objects(snapshot, term)][:MOST_OBJECTS]
    return Query(terms, plain, matches, Understood([t.text for t in terms], ignored, objects))


def _bare(text: str) -> str:
    return text.rstrip(PUNCTUATION)


def _is_word(term: Term) -> bool:
    return term.field == WORD and not term.text.startswith('"')


def _is_served(snapshot: Snapshot, term: Term) -> bool:
    return bool(found_serving(snapshot, [term], 0).runs)


def _is_filler(term: Term) -> bool:
    return _is_word(term) and _bare(term.value) in ("", *FILLER)


def _is_name(snapshot: Snapshot, word: str) -> bool:
    return snapshot.search_index.all.intersect(snapshot.search_index.having(WORD, word))


def _is_by_chance(matches: Matches) -> bool:
    """As "gemm on" finds only a contiguous one, and "batch 16" also finds batch_size=160."""
    snapshot, index, terms = matches.snapshot, matches.snapshot.search_index, matches.terms
    short = (t.value for t in terms if _is_filler(t) and len(t.value) <= LONGEST_BY_CHANCE)
    if len(terms) > 1 and any(not matches.runs & index.having(WORD, word) for word in short):
        return True
    text = " ".join(term.text for term in terms)
    with suppress(UsageError):
        sizes = (t for t in parse(_with_axes(snapshot, text)) if t.field == AXIS and t not in terms)
        return any(matches.runs & _with_axis(snapshot, term.axis).runs for term in sizes)
    return False


def _with_axis(snapshot: Snapshot, name: str) -> Matches:
    return Matches(snapshot, [Term("", AXIS, -(10**18), ">", name)])


def _opened(snapshot: Snapshot, term: Term) -> str:
    """A shell passes a sentence as one word. One that is nobody's name is taken apart."""
    is_phrase = term.field == WORD and len(term.text.split()) > 1
    if is_phrase and not Matches(snapshot, [term]):
        return " ".join(term.text[1:-1].replace('""', '"').split())
    return term.text


def _with_axes(snapshot: Snapshot, text: str) -> str:
    """From "hidden size 4096" to hidden_size=4096, where the store has such an axis."""

    def rewritten(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        words, size = found[1].split(), size_in(found[4])
        sign = found[2] or LINKS.get((found[3] or "").lower(), "=")
        for start in range(len(words)):
            for name in _axis_names(words[start:]):
                if _with_axis(snapshot, name):
                    return " ".join([*words[:start], f"{name}{sign}{size}"])
        return f"{found[1]}{sign}{size}" if found[2] else found[0]

    return SIZE_PHRASE.sub(rewritten, text)


def _axis_names(words: Sequence[str]) -> list[str]:
    typed = re.split("[-_]", "_".join(words).lower())
    usual = [AXIS_WORDS.get(word, word) for word in typed]
    stem = usual[:-1] if usual[-1] in AXIS_ENDINGS else usual
    endings = ([*stem, ending] for ending in AXIS_ENDINGS)
    return ["_".join(name) for name in (typed, usual, stem, *endings) if stem or name is typed]


def _without_punctuation(snapshot: Snapshot, term: Term) -> Term:
    text = _bare(term.text)
    if text == term.text or Matches(snapshot, [term]):
        return term
    return next(_readable([text]), term)


def _gathered(snapshot: Snapshot, terms: list[Term]) -> Iterator[Term]:
    """With a model's name as one term, and a scenario's as its filter."""
    while terms:
        words = [term.value for term in takewhile(_is_word, terms[:LONGEST_MODEL_NAME])]
        guesses = [(n, f'model:"{" ".join(words[:n])}"') for n in range(len(words), 1, -1)]
        if words and words[0] in SCENARIOS and not Matches(snapshot, terms[:1]):
            guesses.append((1, f"scenario:{words[0]}"))
        meant = (
            (count, term)
            for count, text in guesses
            for term in _readable([text])
            if Matches(snapshot, [term]) or _is_served(snapshot, term)
        )
        count, term = next(meant, (1, terms[0]))
        yield term
        terms = terms[count:]


def _fitted(snapshot: Snapshot, term: Term) -> Term:
    """A word that is in no name, as the first thing it may mean that the store has."""
    # A version without its point is another number.
    if (
        not _is_word(term)
        or re.fullmatch(r"[0-9]+\.[0-9]+", term.value)
        or Matches(snapshot, [term])
    ):
        return term
    word, digits = term.value, _digits(term)
    spellings = [squeezed(word), word.removesuffix("s"), SYNONYMS.get(word, word)]
    guesses = _readable([*spellings, *(f"{name}:{digits or word}" for name in GUESSED)])
    return next((guess for guess in guesses if Matches(snapshot, [guess])), term)


def _readable(texts: Sequence[str]) -> Iterator[Term]:
    for text in texts:
        with suppress(UsageError):
            yield from parse(text)[:1]


def _digits(term: Term) -> str | None:
    found = HEX.fullmatch(term.value) if term.field in (WORD, "digest", "commit") else None
    return found[1] if found else None


def _objects(snapshot: Snapshot, term: Term) -> Iterator[NamedObject]:
    if (digits := _digits(term)) is None:
        return
    artifacts = [(kinds.ARTIFACT, digest) for digest in snapshot.files.artifacts(digits)]
    found = {digest: kind for kind, digest in artifacts + snapshot.tables.starting_with(digits)}
    for digest, kind in sorted(found.items()):
        yield NamedObject(digest, kind, title_of(snapshot, kind, digest))


def title_of(snapshot: Snapshot, kind: str, digest: str) -> str:
    tables = snapshot.tables
    if kind == GROUP:
        return group_title(snapshot, tables.group_named(digest))
    if kind == COHORT:
        from kistore.query.serving.cohorts import cohort

        return cohort(snapshot, digest).title
    if run := tables.run(digest):
        return f"{contender_title(snapshot, run)} · {group_title(snapshot, tables.group(run.grp))}"
    return snapshot.title(digest, kind)
