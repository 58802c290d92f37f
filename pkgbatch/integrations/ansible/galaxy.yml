namespace: pkgbatch
name: core
version: 0.2.0
readme: README.md
authors: [The pkgbatch developers]
description: Package states in the fewest apt, dnf or yum transactions, each with its own result
license: [MIT]
tags: [linux, system]
