// Multigrid, eigensolvers, files and renumbering across ranks.
