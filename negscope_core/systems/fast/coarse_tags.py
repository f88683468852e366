"""Coarse part-of-speech and punctuation tags. Saved models depend on their values."""

# Punctuation, then the words that join clauses and phrases, then the rest. Features test these ranges.
EDGE, STOP, COLON, COMMA, OPEN, CLOSE, DASH = range(7)
AND, OR, BUT, SUBORDINATOR, RELATIVE, THAT = range(7, 13)
WITH, TO, PREPOSITION, OF = range(13, 17)
AUXILIARY, FINITE, PRONOUN = range(17, 20)
PARTICIPLE, GERUND, VERB = range(20, 23)
SLASH, MARK, DETERMINER, ADVERB, NUMBER, ADJECTIVE, NOUN, HYPHEN = range(23, 31)
