"""The output directory: its layout, lock, shards, note versions, erasures and summary."""

from negscope_pipelines.output.reader import OutputFolder

__all__ = ["OutputFolder"]
