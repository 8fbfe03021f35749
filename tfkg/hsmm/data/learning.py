"""Learns the lexicon from the training pairs."""

import dataclasses
import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import tensorflow as tf

from tfkg.hsmm.data import modes as value_modes
from tfkg.hsmm.data import orthography
from tfkg.hsmm.data.articles import learn_article_prefixes
from tfkg.hsmm.data.augmentation import PairSynthesizer, hide_named_relations, list_pattern_words
from tfkg.hsmm.data.cues import Associations
from tfkg.hsmm.data.examples import Example, decode_rows, find_mentions, parse_examples
from tfkg.hsmm.data.lexicon import OBJECT, SPECIAL_WORDS, Lexicon, Mode
from tfkg.hsmm.data.pairs import Pair
from tfkg.hsmm.data.spelling import ISO_DATE, learn_date_styles
from tfkg.hsmm.data.tokens import GAP, normalize_tokens, split_tokens
from tfkg.ops.folding import fold_text, make_name_key

log = logging.getLogger(__name__)


def learn_lexicon(
    pairs: Sequence[Pair], vocabulary_size: int
) -> tuple[Lexicon, list[Example], set[str], list[str]]:
    """Counts over `pairs`.

    Returns:
        The lexicon without its features; the examples, augmented; the fields whose values are
        names; and `value_modes.list_exclusive_values`.
    """
    examples = parse_examples(pairs)
    list_fields, repeated_fields = _find_list_fields(examples)
    if list_fields:
        examples = parse_examples(pairs, list_fields)
    symbols = sorted(
        {symbol for example in examples for symbol in value_modes.list_symbols(example)}
    )
    acts = Counter(example.facts[0].relation for example in examples)
    dated = [
        (f.object, e.pair.text)
        for e in examples
        for f in e.facts
        if re.fullmatch(ISO_DATE, f.object)
    ]
    lexicon = Lexicon(
        symbol_modes=dict.fromkeys(symbols, Mode.COPIED),
        default_act="(" if "(" in acts else acts.most_common(1)[0][0],
        list_fields=list_fields,
        repeated_fields=repeated_fields,
        date_styles=learn_date_styles(dated),
        article_prefixes=learn_article_prefixes([pair.text for pair in pairs]),
    )
    find_mentions(examples, lexicon)
    rates = value_modes.CopyRates.from_examples(examples)
    rng = random.Random(0)
    synthetic = parse_examples(PairSynthesizer(examples, rng).make_pairs(), list_fields)
    synthetic = [dataclasses.replace(example, is_synthetic=True) for example in synthetic]
    find_mentions(synthetic, lexicon)

    combined = examples + synthetic
    token_lists = _list_tokens(combined, rates.list_worded_values(), bool(lexicon.article_prefixes))
    words = _select_words(combined, token_lists, vocabulary_size, len(examples))
    word_sets = [{word for _, word in tokens} for tokens in token_lists]
    symbol_sets = [value_modes.list_symbols(example) for example in combined]
    count = len(examples)
    # The words around an unseen relation's name must be available to every record.
    general = list_pattern_words()
    specific = [word for word in words if word not in general]
    associations = Associations(word_sets[:count], symbol_sets[:count], specific, symbols)
    cue_symbols, required = associations.find_cue_symbols(), associations.find_required_symbols()
    modes = value_modes.choose_modes(
        rates, examples, word_sets[:count], cue_symbols, repeated_fields
    )
    if latent := [symbol for symbol, mode in modes.items() if mode == Mode.LATENT]:
        log.info(
            "No word marks these values, so they only steer the text: %s", ", ".join(latent[:20])
        )
    exclusive_values = value_modes.list_exclusive_values(rates, modes, count)
    cued_words = {w for w, symbol in cue_symbols.items() if modes.get(symbol) == Mode.VALUE_CUED}
    required |= dict.fromkeys(sorted({*exclusive_values} & {*words} - general - cued_words), "")
    cued = {s for s, mode in modes.items() if mode in (Mode.VALUE_CUED, Mode.FIELD_CUED)}
    cued |= {symbol[: symbol.index("[") + 1] for symbol in cued}
    cue_symbols = {word: symbol for word, symbol in cue_symbols.items() if symbol in cued}
    words.sort(key=lambda word: word not in SPECIAL_WORDS and word not in cue_symbols)
    word_forms = orthography.learn_word_forms(combined, token_lists, words)
    proper_words = orthography.list_proper_words(
        examples, token_lists[:count], word_forms["word_spellings"]
    )
    required |= {word: "" for word in proper_words if word not in general}
    lexicon = dataclasses.replace(
        lexicon,
        symbol_modes={symbol: int(modes.get(symbol, Mode.COPIED)) for symbol in symbols},
        words=words,
        indicated_symbols=associations.find_indicated_symbols(),
        cue_symbols=cue_symbols,
        required_symbols=required,
        **word_forms,
        **orthography.learn_value_spellings(examples),
    )
    name_fields = {
        field
        for field, values in rates.values.items()
        if len(values) > 10 and rates.get_field_rate(field) > 0.9
    }
    return lexicon, combined + hide_named_relations(examples, rng), name_fields, exclusive_values


def _find_list_fields(examples: Sequence[Example]) -> tuple[list[str], list[str]]:
    """`Lexicon.list_fields` and `Lexicon.repeated_fields`.

    A field is a list if records repeat it, or if texts state its comma-separated items apart.
    """
    repeated = set()
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        fields = [fact for fact in example.facts if fact.is_field]
        counts = Counter(fact.relation[:-1] for fact in fields)
        repeated |= {key for key, count in counts.items() if count > 1}
        for fact in (fact for fact in fields if ", " in fact.object):
            text = make_name_key(example.pair.text)
            if make_name_key(fact.object) in text:
                outcomes[fact.relation[:-1]]["whole"] += 1
            elif all(make_name_key(item) in text for item in fact.object.split(", ")):
                outcomes[fact.relation[:-1]]["apart"] += 1
    lists = {key for key, counts in outcomes.items() if 2 * counts["apart"] > counts["whole"]}
    lists |= repeated - outcomes.keys()
    return sorted(lists), sorted(lists | repeated)


def _list_tokens(
    examples: Sequence[Example], worded_values: set[str], merges_articles: bool
) -> list[list[orthography.Token]]:
    """Each text's tokens, in which only the values outside `worded_values` are mentions."""
    parts = sorted({part for example in examples for part in example.parts})
    pieces = split_tokens(tf.constant(parts))
    tokens = {}
    for part, row, words in zip(
        parts, *map(decode_rows, (pieces, normalize_tokens(pieces))), strict=True
    ):
        row[0] = row[0] if part.startswith(" ") else row[0].lstrip()
        words = ["a" if merges_articles and word == "an" else word for word in words]
        tokens[part] = [token for token in zip(row, words, strict=True) if token[1]]

    def list_own(example: Example) -> list[orthography.Token]:
        copied = {
            index
            for index, (fact, role) in example.mentions.items()
            if role != OBJECT or example.facts[fact].value_symbol not in worded_values
        }
        return [
            token
            for index, part in enumerate(example.parts)
            for token in ([(part, "")] if index in copied else tokens[part])
        ]

    return list(map(list_own, examples))


def _select_words(
    examples: Sequence[Example],
    token_lists: Sequence[list[orthography.Token]],
    vocabulary_size: int,
    real_count: int,
) -> list[str]:
    """The commonest words. A capitalised word of the record's own values is not counted, so
    that the fragments of inexactly copied names stay out of the vocabulary."""
    counts = Counter[str]()
    for example, tokens in zip(examples, token_lists, strict=True):
        names = " ".join(f"{fact.subject} {fact.object}" for fact in example.facts if fact.subject)
        own = set(re.findall(r"\w+", fold_text(names)))
        counts.update(w for p, w in tokens if w and (w not in own or p.islower() and len(w) < 4))
    min_count = 1 + (real_count > 200) + (real_count > 10_000)
    words = [
        w for w, n in counts.most_common() if n >= min_count and not re.match(f'[{{}}"`]|{GAP}', w)
    ]
    return [*SPECIAL_WORDS, *words[:vocabulary_size]]
