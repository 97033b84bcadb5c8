sources = files(
  'callers.cc',
  'endpoint.cc',
  'messages.cc',
)
uses = ['kube', 'scaledown']
needs = []
