"""From a graph to a program: `lowering`, `grouping` and `program`, in that order."""
