unit_sources += files(
  'arrangement_test.cc',
  'cut_test.cc',
  'hold_test.cc',
  'hold_simulation_test.cc',
  'simulation.cc',
  'simulation_controllers.cc',
  'simulation_podcost.cc',
  'turns_test.cc',
)
