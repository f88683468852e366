"""Files of notes, wherever they are stored and however they are packed."""
