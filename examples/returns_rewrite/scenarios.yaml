# All that the team has seen of the old service.
- submit_return: {sku: lamp, amount: 45, tier: standard, damaged: false, wants: refund}
- submit_return: {sku: lamp, amount: 120, tier: vip, damaged: false, wants: refund}
