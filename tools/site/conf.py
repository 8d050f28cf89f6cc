"""Sphinx's settings. build.py puts the pages together and runs it."""

import re
from pathlib import Path
from typing import Any

project = "Tercet"
extensions = ["myst_parser"]
myst_enable_extensions = ["colon_fence"]
# The same anchors as GitHub gives headings, so one link works in both places.
myst_heading_anchors = 4
# Options such as --check must keep both dashes.
smartquotes = False

add_module_names = False
add_function_parentheses = False
cpp_maximum_signature_line_length = 90
# It counts the qualified names, which are not shown.
python_maximum_signature_line_length = 130
python_use_unqualified_type_names = True
python_display_short_literal_types = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "Tercet"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_copy_source = False
html_domain_indices = False
html_use_index = False
html_show_copyright = False
html_theme_options: dict[str, Any] = {"top_of_page_buttons": []}


def unlink_foreign_types(app: Any, doctree: Any) -> None:
    """Sphinx would search long for each, and take Python's `bool` for the dtype `tercet.bool`."""
    for link in list(doctree.findall(lambda node: node.tagname == "pending_xref")):
        domain, target = link["refdomain"], link["reftarget"]
        in_python = domain == "py" and not target.startswith("tercet")
        if in_python or (domain == "cpp" and re.match(r"(std|detail)\b", target)):
            shown = link[-1]
            is_choice = shown.tagname == "pending_xref_condition"
            link.replace_self(shown.children if is_choice else link.children)


def setup(app: Any) -> None:
    app.connect("doctree-read", unlink_foreign_types)
