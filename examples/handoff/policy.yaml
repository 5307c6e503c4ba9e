version: 1
rules:
  - id: ask-the-airline
    allow: handoff:airline
  - id: cheap-seats
    allow: book_seat
    when: args.price <= 300
