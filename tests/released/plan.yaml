include: [base.json]
order: graph
packages:
  install: [tree]
  remove: [telnet]
states:
  - id: tools
    packages: [{name: jq, version: "1*"}, {name: {apt: apache2, rpm: httpd}}]
    without: [nano]
    recommends: false
    refresh: true
  - {id: typo, packages: [no-such-name], batch: false}
  - {id: rescue, run: [echo, rescued], onfail: [typo], timeout: 5, env: {LANG: C}, cwd: .}
  - {id: blocked, packages: [htop], require: [typo]}
  - {id: greet, use: greet, with: {name: you}, watch: [tools]}
  - {id: gated, packages: [tmux], unless: "true"}
