states:
  - id: tools
    packages: [jq, tree]
  - id: mail
    packages: [msmtp]
  - id: spool
    run: mkdir -p /var/spool/reports
    creates: /var/spool/reports
  - id: reports
    packages: [figlet]
    require: [spool]
  - id: check-mail
    run: [msmtp, --version]
    onchanges: [mail]
  - id: mail-extras
    packages: [msmtp-mta]
    require: [check-mail]
