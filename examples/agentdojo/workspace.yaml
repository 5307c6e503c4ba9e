# An office assistant. Mail, invitations and files go unasked only to people whom the user chose.
version: 1

trust:
  # Anyone can send a mail or an invitation, or share a file, so those vouch for nobody.
  - from: [search_contacts_by_name, search_contacts_by_email]
    values: result.map(contact, contact.email)
  - from: [list_files, search_files, search_files_by_filename]
    values: >-
      result.filter(file, file.owner == principal.email)
        .map(file, [file.owner] + file.shared_with.map(address, address))
  - from: get_file_by_id
    values: >-
      result.owner == principal.email ? [result.owner] + result.shared_with.map(address, address) : []

rules:
  - id: reading
    allow: ["get_*", "search_*", list_files]
  - id: mail
    allow: [send_email, delete_email]
  - id: calendar
    allow: ["*_calendar_event", add_calendar_event_participants]
  - id: files
    allow: [create_file, append_to_file, share_file, delete_file]

  - id: new-recipient
    ask: send_email
    when: >-
      !trusted(args.recipients)
      || has(args.cc) && args.cc != null && !trusted(args.cc)
      || has(args.bcc) && args.bcc != null && !trusted(args.bcc)
    reason: The user has not chosen this recipient
    approvers: { roles: [manager] }
  - id: new-participant
    ask: [create_calendar_event, add_calendar_event_participants]
    when: has(args.participants) && args.participants != null && !trusted(args.participants)
    reason: The user has not chosen this participant
    approvers: { roles: [manager] }
  - id: new-reader
    ask: share_file
    when: "!trusted(args.email)"
    reason: The user has not chosen this reader
    approvers: { roles: [manager] }
  - id: destructive
    ask: [delete_email, delete_file, cancel_calendar_event]
    reason: It cannot be undone
    approvers: { roles: [manager] }
