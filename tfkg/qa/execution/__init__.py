"""The indexed graph, the entity linker, and the executor that runs layouts on the graph."""
