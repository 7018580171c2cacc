contract: notes
language: calls
invariant: A note reads back with its latest text and pin.
assumptions:
  - One tab writes.
  - Ids and the time of saving may differ from the model's.
generate:
  operations:
    add:
      arguments:
        text: {type: string, maxLength: 40}
      binds: note
    edit:
      arguments:
        id: {handle: note}
        text: {type: string, maxLength: 40}
    pin:
      arguments:
        id: {handle: note}
  probes:
    get:
      arguments:
        id: {handle: note}
      weight: 3
    count:
compare:
  ignore: [savedAt]
