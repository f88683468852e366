"""Components for other NLP libraries."""
