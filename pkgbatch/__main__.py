from pkgbatch.cli.main import main

raise SystemExit(main())
