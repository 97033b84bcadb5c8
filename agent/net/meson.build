sources = files(
  'certificates.cc',
  'client.cc',
  'loop.cc',
  'server.cc',
)
uses = ['base']
needs = [boost, dependency('libcurl')]
