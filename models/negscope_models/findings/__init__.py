"""The built-in vocabulary of diseases, symptoms and signs, and the recipe that builds it."""
