"""What the pages and the API read. The structs returned here are the API's documents."""
