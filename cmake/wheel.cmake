# The binaries of the wheel. Each finds the others relative to itself.

function(tercet_add_to_wheel target folder rpath)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${rpath})
  install(TARGETS ${target} DESTINATION ${folder} COMPONENT wheel)
endfunction()

tercet_add_to_wheel(tercet_python tercet $ORIGIN/lib)
tercet_add_to_wheel(tercet tercet/lib $ORIGIN)
tercet_add_to_wheel(tercet_worker tercet/lib $ORIGIN)
tercet_add_to_wheel(tercet_cli tercet/bin $ORIGIN/../lib)

# Every Linux has zlib, but not these. A wheel holds no links, so each takes the name that the
# loader asks for.
foreach(dependency IN ITEMS fmt::fmt hwy::hwy hwy::hwy_contrib)
  get_target_property(type ${dependency} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:${dependency}> RENAME $<TARGET_SONAME_FILE_NAME:${dependency}>
      DESTINATION tercet/lib COMPONENT wheel)
  endif()
endforeach()
