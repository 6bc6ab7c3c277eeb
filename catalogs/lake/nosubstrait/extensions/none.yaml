urn: extension:lakegate:none
