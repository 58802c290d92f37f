states:
  - id: tools
    packages: [jq, tree]
  - id: greeter
    packages: [hello]
  - id: greet
    run: hello
    onchanges: [greeter]
