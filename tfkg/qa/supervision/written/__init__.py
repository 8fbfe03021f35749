"""Model-written training questions, each with its layout over a made-up schema."""
