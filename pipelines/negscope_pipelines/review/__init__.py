"""A sample of a run for chart review: `sampling` draws it, `items` adds the text, and `page` shows it."""
