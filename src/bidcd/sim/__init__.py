"""A simulated cell: parts on a table or in a bin, seen by ray-traced D415s. See docs/simulator.md."""
