"""The plain nouns that every other part shares."""
