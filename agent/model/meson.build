sources = files(
  'autoscalers.cc',
  'objects.cc',
  'owners.cc',
  'selector.cc',
)
uses = ['base']
needs = []
