"""Operations without weights that the models share: indexing, strings, statuses and search."""
