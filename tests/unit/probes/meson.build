unit_sources += files(
  'expression_test.cc',
  'filter_test.cc',
  'notes_test.cc',
  'poller_test.cc',
  'reply_test.cc',
  'status_page_test.cc',
)
