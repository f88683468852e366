"""Annotated batches as JSONL, Arrow tables, data frames and highlighted text."""
