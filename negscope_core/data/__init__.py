"""Documents, annotations and the batch of arrays that flows between stages."""
