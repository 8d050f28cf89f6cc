# Part of ./dev: the manual as a site.

need_site_tools() {
  need_packages doxygen
  need_tools docs
}

run_docs() {
  run_build tercet_python_stubs
  need_site_tools
  PYTHONPATH=$PWD/build/dev/python "$venv/bin/python" tools/site/build.py build/docs
  say "open build/docs/index.html"
}
