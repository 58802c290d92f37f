# One plan for Debian 12, Debian 13 and RHEL 9 with its rebuilds.
vars: {node: 20}
defaults: {recommends: false}
states:
  - id: tools
    packages: [jq, {name: {apt: bind9-dnsutils, rpm: bind-utils}}]

  - id: backports
    when: {distribution: debian}
    repository:
      apt: {uris: "http://deb.debian.org/debian", suites: "${codename}-backports", components: main}
      key: /usr/share/keyrings/debian-archive-keyring.gpg

  - {id: client-15, when: {distribution: debian, release: 12}, packages: [postgresql-client-15]}
  - {id: client-17, when: {distribution: debian, release: 13}, packages: [postgresql-client-17]}
  - {id: client, when: {family: rpm}, packages: [postgresql]}

  - {id: node-stream, when: {family: rpm}, module: "nodejs:${node}"}
  - {id: node, packages: [nodejs], require: [node-stream]}
