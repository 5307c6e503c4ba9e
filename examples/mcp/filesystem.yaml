# For @modelcontextprotocol/server-filesystem, started on /data:
#   toolwarden mcp --policy filesystem.yaml --store warden.db -- npx -y @modelcontextprotocol/server-filesystem /data
# within() reads the path's text. A symbolic link in /data/out leads wherever it points, so keep none there.
version: 1
constants: { out: /data/out }
rules:
  - id: reads
    allow: ["read_*", "list_*", directory_tree, search_files, get_file_info]

  - id: writes
    allow: [write_file, edit_file, create_directory]
    when: within(args.path, constants.out)

  # Both ends, since a move removes its source.
  - id: moves
    allow: move_file
    when: within(args.source, constants.out) && within(args.destination, constants.out)

  - id: second-look
    ask: move_file
    approvers: { roles: [owner], expiresIn: 1h }

tests:
  - name: writes stay in the folder
    steps:
      - { tool: write_file, args: { path: /data/out/a.txt }, expect: allow }
      - { tool: write_file, args: { path: /data/out/../a.txt }, expect: deny }
      - { tool: write_file, args: { path: /data/out-evil/a.txt }, expect: deny }
      - { tool: read_text_file, args: { path: /data/a.txt }, expect: allow }

  - name: a move waits for an owner
    tool: move_file
    args: { source: /data/out/a.txt, destination: /data/out/b.txt }
    expect: ask
    approve: [{ id: owner-1, roles: [owner] }]
