sources = files(
  'certs.cc',
  'cleanup.cc',
)
uses = ['protocol']
needs = []
