"""From a request to a finished poem, inside the exported graph."""
