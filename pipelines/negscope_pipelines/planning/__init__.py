"""Splitting the inputs into work units, and choosing which shards to reuse."""
