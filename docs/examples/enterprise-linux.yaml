# A server on RHEL 8 or 9, or on a rebuild of them. It takes one transaction.
states:
  - id: pgdg
    repository:
      rpm:
        baseurl: https://download.postgresql.org/pub/repos/yum/16/redhat/rhel-$releasever-$basearch
        repo_gpgcheck: true
      key: https://download.postgresql.org/pub/repos/yum/keys/PGDG-RPM-GPG-KEY-RHEL
  - id: nginx-stable
    repository:
      rpm:
        baseurl: https://nginx.org/packages/centos/$releasever/$basearch/
        module_hotfixes: true
      key: https://nginx.org/keys/nginx_signing.key

  # The distribution's stream would hide the vendor's PostgreSQL.
  - {id: no-postgresql-module, module: postgresql, ensure: disabled}
  - {id: node-20, module: "nodejs:20"}

  - {id: database, packages: [postgresql16-server], require: [pgdg, no-postgresql-module]}
  - {id: web, packages: [nginx], require: [nginx-stable]}
  - {id: node, packages: [nodejs, npm], require: [node-20]}
  - {id: compilers, packages: ["@development"]}
