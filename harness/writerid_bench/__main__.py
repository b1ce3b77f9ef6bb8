from writerid_bench.cli.app import main

main()
