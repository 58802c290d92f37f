# A whole Debian 12 server. Put your vendor's address in `uris`, and its key in keys/acme.asc.
defaults: {recommends: false}
states:
  - id: acme
    repository:
      apt: {uris: "http://127.0.0.1:8080/apt/extra", suites: ./, priority: 600}
      key: keys/acme.asc
  - id: backports
    repository:
      apt: {uris: "http://deb.debian.org/debian", suites: "${codename}-backports", components: main}
      key: /usr/share/keyrings/debian-archive-keyring.gpg

  - {id: web, packages: [nginx]}
  - {id: database, packages: [postgresql]}
  - {id: cache, packages: [redis-server]}
  - id: mail
    packages: [postfix]
    debconf:
      postfix/main_mailer_type: Internet Site
      postfix/mailname: mail.example.org
  - id: time-zone
    packages: [tzdata]
    debconf: {tzdata/Areas: Europe, tzdata/Zones/Europe: Berlin}
  - {id: agent, packages: [acme-agent], require: [acme]}
  - {id: newer-tmux, packages: [tmux], from_repo: backports}
