// Ranks the results of a search. The weights are Sphinx's own. It only recognizes a Python name as
// an exact match, and does not know that the adapters for PyTorch and JAX repeat Tercet's names.
var Scorer = {
  score: ([page, title, , description, score]) => {
    const query = new URLSearchParams(location.search).get("q").trim().toLowerCase();
    if (/^C\+\+ .*parameter/.test(description)) return -1;
    if (/^python\/tercet\.(jax|torch)/.test(page)) return score - 4;
    if (!page.startsWith("cpp/")) return score;
    return score + (title.toLowerCase().endsWith(`::${query}`) ? 4 : -1);
  },
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
