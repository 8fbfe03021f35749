"""Question answering over graphs (`qa`), sentences from records (`hsmm`) and poems (`poem`)."""
