sources = files(
  'autoscalers.cc',
  'objects.cc',
  'selector.cc',
)
uses = ['base']
needs = []
