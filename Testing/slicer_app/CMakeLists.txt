# Each scenario is one test, run on the built module.
file(GLOB SCENARIO_FILES CONFIGURE_DEPENDS scenarios/*.py)
foreach(path ${SCENARIO_FILES})
  get_filename_component(module ${path} NAME_WE)
  file(STRINGS ${path} definitions REGEX "^def test_")
  foreach(definition ${definitions})
    string(REGEX MATCH "test_[a-z0-9_]+" function "${definition}")
    add_test(
      NAME py_ProstateSegmentation_${module}_${function}
      COMMAND ${Slicer_LAUNCHER_EXECUTABLE} --no-splash --disable-settings --ignore-slicerrc
        --additional-module-path ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
        --python-script ${CMAKE_CURRENT_SOURCE_DIR}/main.py
        -- scenarios.${module}.${function} ${CMAKE_CURRENT_BINARY_DIR}/${function}
      )
    set_tests_properties(py_ProstateSegmentation_${module}_${function} PROPERTIES
      RUN_SERIAL TRUE FAIL_REGULAR_EXPRESSION "Traceback"
      )
  endforeach()
endforeach()
